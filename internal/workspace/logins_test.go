package workspace

import (
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestALoginComesFromItsVariable(t *testing.T) {
	w := &Workspace{Spec: &spec.Spec{Registries: map[string]spec.Registry{"a.test": {CredentialsEnv: "LOGIN"}, "b.test": {}}}}
	t.Setenv("LOGIN", "marker")
	if _, err := w.Logins(); err == nil || !strings.Contains(err.Error(), "set LOGIN to USER:PASSWORD") || strings.Contains(err.Error(), "marker") {
		t.Errorf("error = %v", err)
	}
	t.Setenv("LOGIN", "me:a:b \n")
	if logins, err := w.Logins(); len(logins) != 1 || logins["a.test"] != "me:a:b " {
		t.Errorf("got %q, %v", logins, err)
	}
}
