package pki

import (
	"encoding/base64"
	"fmt"
)

const kubeconfigTemplate = `apiVersion: v1
kind: Config
clusters:
- name: %[1]q
  cluster:
    server: %[2]q
    certificate-authority%[3]s: %[4]q
users:
- name: %[1]q
  user:
    client-certificate%[3]s: %[5]q
    client-key%[3]s: %[6]q
contexts:
- name: %[1]q
  context: {cluster: %[1]q, user: %[1]q}
current-context: %[1]q
`

// KubeconfigOfFiles returns a kubeconfig that names its files, so that a
// program picks a renewed certificate up by itself.
func KubeconfigOfFiles(cluster, server, caPath, pairPath string) []byte {
	return fmt.Appendf(nil, kubeconfigTemplate, cluster, server, "", caPath, pairPath, pairPath)
}

// Kubeconfig returns a kubeconfig that stands alone.
func Kubeconfig(cluster, server string, ca, certificate, key []byte) []byte {
	text := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, kubeconfigTemplate, cluster, server, "-data", text(ca), text(certificate), text(key))
}
