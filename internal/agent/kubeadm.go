package agent

// kubeadmPass lays out the steps of a worker in a cluster that kubeadm made.
func (a *Agent) kubeadmPass(*pass) {}
