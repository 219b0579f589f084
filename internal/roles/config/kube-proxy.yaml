apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
bindAddress: {{json .Address}}
clientConnection: {kubeconfig: {{json .Kubeconfig}}}
clusterCIDR: {{json .PodCIDR}}
hostnameOverride: {{json .Name}}
mode: nftables
# It writes only what has changed, so a new endpoint need not wait a second.
nftables: {minSyncPeriod: 100ms}
