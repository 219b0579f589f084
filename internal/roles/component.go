package roles

import (
	"fmt"
	"path"

	"sigs.k8s.io/yaml"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/units"
)

// component is one of Kubernetes' binaries, under the unit of its name.
func (in Input) component(name string, ours, users spec.Flags) host.Plan {
	item, dir := in.download(spec.ProgramKubernetes, name, false)
	unit := name + ".service"
	return host.Plan{
		Artifacts: []artifact.Item{item},
		Unit:      host.Unit{Name: unit, Text: units.Text(unit, command(path.Join(dir, name), ours, users)...)},
	}
}

// APIURL is where this machine's programs reach the Kubernetes API.
func (in Input) APIURL() string {
	if in.Machine.Role == spec.RoleMaster {
		return httpsURL(loopback, api.APIServerPort)
	}
	return httpsURL(pki.WorkerAPIAddress, api.APIServerPort)
}

func (in Input) kubeconfig(name string, purpose pki.Purpose) host.File {
	data := pki.KubeconfigOfFiles(in.Spec.Name, in.APIURL(), KubernetesCAPath, CertificatePath(purpose))
	return secret("/etc/kubernetes/"+name+".conf", string(data))
}

// overlay lays the user's settings over a configuration file of ours.
func overlay(path, ours string, users spec.Settings) (host.File, error) {
	var base spec.Settings
	if err := yaml.Unmarshal([]byte(ours), &base); err != nil {
		return host.File{}, fmt.Errorf("make %s: %w", path, err)
	}
	merged, err := yaml.Marshal(users.Over(base))
	return public(path, string(merged)), err
}
