// Package local is provider local on the operator's side: a cluster as one lab on this Linux host.
package local

// DaemonCommand is the hidden subcommand of ignitegen that calls RunDaemon.
const DaemonCommand = "local-daemon"
