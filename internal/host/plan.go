// Package host makes a machine match a Plan.
//
// It changes only what differs, replaces files atomically, and restarts a unit
// only when one of its own files has changed. It can be killed at any point and
// run again. It keeps a ledger, from which it undoes its changes. It knows no role.
package host

import (
	"io/fs"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/pki"
)

// Plan is what one program needs of a machine. No two plans name the same path.
type Plan struct {
	Sysctls      []Sysctl
	Artifacts    []artifact.Item
	Certificates []Certificate
	Links        []Link
	Files        []File
	Unit         Unit
}

// Sysctl is a kernel setting, named by its path under /proc/sys.
type Sysctl struct {
	Name, Value string
	// Module is loaded if the setting does not exist.
	Module string
}

// Certificate is a file with a certificate and its key. Programs reload it by themselves.
type Certificate struct {
	Path    string
	Profile pki.Profile
	// Trust is the PEM of the CAs that may have signed it.
	Trust string
}

// Link is a symbolic link.
type Link struct {
	Path, Target string
}

// File is a regular file.
type File struct {
	Path string
	Mode fs.FileMode
	Data string
}

// Unit is the systemd unit that reads a plan's files. Its zero value is none.
type Unit struct {
	Name string
	// Text is empty for a unit of the operating system's own.
	Text string
	// Health is a URL that answers 200, or a unix socket that accepts, once the unit works.
	Health string
}
