package workspace

import (
	"fmt"
	"os"
	"strings"
)

// Logins returns each registry's login, from the variable that the spec names.
func (w *Workspace) Logins() (logins map[string]string, err error) {
	for host, registry := range w.Spec.Registries {
		if registry.CredentialsEnv == "" {
			continue
		}
		login := strings.TrimRight(os.Getenv(registry.CredentialsEnv), "\r\n")
		if !strings.Contains(login, ":") {
			return nil, fmt.Errorf("registry %s needs its login: set %s to USER:PASSWORD", host, registry.CredentialsEnv)
		}
		if logins == nil {
			logins = map[string]string{}
		}
		logins[host] = login
	}
	return logins, nil
}
