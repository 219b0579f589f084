package roles

import (
	"encoding/base64"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ignitegen/ignitegen/internal/host"
)

// registriesDir is the usual one, so that a user's own hosts.toml works beside ours.
const registriesDir = "/etc/containerd/certs.d"

// Registries tells containerd of mirrors and logins. It reads these files at each pull.
//
// A login is a header, since containerd gives the logins of its main
// configuration to every pull but the sandbox image's.
func Registries(in Input) host.Plan {
	var plan host.Plan
	if !in.Machine.Role.Node() {
		return plan
	}
	for _, name := range slices.Sorted(maps.Keys(in.Spec.Registries)) {
		values := struct {
			Mirror, Authorization string
			WholePath             bool
		}{Mirror: in.Spec.Registries[name].Mirror}
		if login := in.Logins[name]; login != "" {
			values.Authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
		}
		// containerd adds /v2 to a path, unless it is told that the path has it.
		if mirror, err := url.Parse(values.Mirror); err == nil {
			values.WholePath = strings.HasPrefix(mirror.Path, "/v2/")
		}
		plan.Files = append(plan.Files, secret(path.Join(registriesDir, name, "hosts.toml"), render("hosts.toml", values)))
	}
	return plan
}
