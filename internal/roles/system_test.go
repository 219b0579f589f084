package roles_test

import (
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/roles"
)

func TestFitGoesByTheRealSystem(t *testing.T) {
	const (
		body    = kubernetes + "pools: [{name: members, role: etcd, os: flatcar}, {name: control, role: master, os: flatcar}]"
		flatcar = "NAME=\"Flatcar Container Linux by Kinvolk\"\nID=flatcar\nID_LIKE=coreos\n"
		coreOS  = "VERSION_ID=43\nID=fedora\nVARIANT_ID=\"coreos\"\n"
	)
	for _, tt := range []struct{ name, pool, release, masked string }{
		{"Flatcar", "control", flatcar, "locksmithd.service docker.socket docker.service"},
		{"Fedora CoreOS", "control", coreOS, "zincati.service docker.socket docker.service"},
		{"etcd keeps its Docker", "members", flatcar, "locksmithd.service"},
		{"Fedora Server", "control", "ID=fedora\nVARIANT_ID=server\n", ""},
		{"Debian in a flatcar pool", "control", "ID=debian\n", ""},
		{"no os-release", "control", "", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			plan, masked := roles.Fit(input(t, tt.pool, body), roles.System{OSRelease: tt.release})
			if got := strings.Join(masked, " "); got != tt.masked {
				t.Errorf("it masks %q, want %q", got, tt.masked)
			}
			written := strings.Join(paths(plan), " ")
			if got, want := strings.Contains(written, "/etc/extensions/"), tt.release == flatcar && tt.pool == "control"; got != want {
				t.Errorf("it writes %s", written)
			}
		})
	}
}

func TestFlatcarKeepsItsOtherUpdateSettings(t *testing.T) {
	in := input(t, "apps", kubernetes+pools)
	const want = "GROUP=beta\n# mine\nSERVER=disabled\nREBOOT_STRATEGY=off\n"
	for _, before := range []string{"GROUP=beta\nREBOOT_STRATEGY=reboot\n# mine\nSERVER=disabled", want} {
		plan, _ := roles.Fit(in, roles.System{OSRelease: "ID=flatcar", UpdateConf: before})
		if got := file(plan, roles.UpdateConf); got != want {
			t.Errorf("%q became %q", before, got)
		}
	}
}

func TestALoginGoesToOneHostInAPrivateFile(t *testing.T) {
	in := input(t, "apps", kubernetes+pools+`registries:
  a.test: {mirror: "https://cache.test", credentialsEnv: A}
  b.test:5000: {credentialsEnv: B}
  c.test: {mirror: "https://harbor.test/v2/project"}
`)
	in.Logins = map[string]string{"a.test": `a:"`, "b.test:5000": "b:c"}
	plan := roles.Registries(in)
	const capabilities = "capabilities = [\"pull\", \"resolve\"]\n"
	for name, want := range map[string]string{
		"a.test":      "[host.\"https://cache.test\"]\n" + capabilities + "override_path = false\nheader = {Authorization = \"Basic YToi\"}\n",
		"b.test:5000": "header = {Authorization = \"Basic Yjpj\"}\n",
		"c.test":      "[host.\"https://harbor.test/v2/project\"]\n" + capabilities + "override_path = true\n",
	} {
		if _, got, _ := strings.Cut(file(plan, "/etc/containerd/certs.d/"+name+"/hosts.toml"), "\n"); got != want {
			t.Errorf("%s has\n%s\nwant\n%s", name, got, want)
		}
	}
	for _, f := range plan.Files {
		if f.Mode != 0o600 {
			t.Errorf("%s has mode %s", f.Path, f.Mode)
		}
	}
}
