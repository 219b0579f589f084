package podnet

import "github.com/safchain/ethtool"

// Some kernels leave a wrong checksum on a packet that is both translated and tunnelled, as a Service's are.
const checksumOffload = "tx-checksum-ip-generic"

func keepOffloadOff() error {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return err
	}
	defer tool.Close()
	features, err := tool.Features(linkName)
	if err != nil || !features[checksumOffload] {
		return err
	}
	return tool.Change(linkName, map[string]bool{checksumOffload: false})
}
