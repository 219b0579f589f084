package api

// JournalCommand prints the logs of a machine's agent and units.
func JournalCommand() []string {
	words := []string{"journalctl", "--no-pager", "--no-hostname", "--output=short-iso-precise"}
	for _, unit := range []string{"cloud-*", BootstrapUnit, "nodeagent", "etcd", "containerd", "kube*.service"} {
		words = append(words, "--unit="+unit)
	}
	return words
}
