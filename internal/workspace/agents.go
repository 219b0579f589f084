package workspace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// readAgent returns the Linux agent that lies beside this program, and its sha256.
func readAgent(arch spec.Arch) (data []byte, digest string, err error) {
	executable, err := os.Executable()
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	if err != nil {
		return nil, "", fmt.Errorf("find this program's own directory: %w", err)
	}
	if data, err = os.ReadFile(filepath.Join(filepath.Dir(executable), "nodeagent-linux-"+string(arch))); err != nil {
		return nil, "", fmt.Errorf("%w; keep ignitegen beside its two Linux agents, as `make build` leaves them", err)
	}
	return data, fmt.Sprintf("%x", sha256.Sum256(data)), nil
}

func agentDigests() (map[spec.Arch]string, error) {
	digests := map[spec.Arch]string{}
	for _, arch := range []spec.Arch{spec.AMD64, spec.ARM64} {
		_, digest, err := readAgent(arch)
		if err != nil {
			return nil, err
		}
		digests[arch] = digest
	}
	return digests, nil
}

// PinnedAgent returns the agent that the lock pins, and never another in its place.
func PinnedAgent(lock *spec.Lock, arch spec.Arch) ([]byte, error) {
	data, digest, err := readAgent(arch)
	if err != nil {
		return nil, err
	}
	if want := lock.Agent.SHA256[arch]; digest != want {
		return nil, fmt.Errorf("cluster.lock pins nodeagent %s with sha256 %s, but the one beside this ignitegen has %s\n"+
			"  fix: run `ignitegen lock --upgrade` to pin this one, or use the ignitegen that made the lock", lock.Agent.Version, want, digest)
	}
	return data, nil
}
