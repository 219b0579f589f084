// Package lab runs machines as containers on a Linux host.
//
// A machine boots real systemd from an overlay on one shared Debian root, and
// gets its user_data through the real cloud-init or Ignition. All of a lab's
// links and rules live in network namespaces of its own, and all of its files
// under one directory, so the host's network is never changed. Every call is
// safe to repeat. The package knows no spec.
package lab
