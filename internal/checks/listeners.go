package checks

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// listeners returns the sockets on those ports, but for those of the agent and its downloads.
func listeners(ports []Port, artifactDir string) (found []Listener) {
	const tcpListen, udpUnconnected = "0A", "07"
	_, noTunnel := net.InterfaceByName("pods0")
	if resolved, err := filepath.EvalSymlinks(artifactDir); err == nil {
		artifactDir = resolved
	}
	for protocol, state := range map[string]string{"tcp": tcpListen, "udp": udpUnconnected} {
		for _, row := range slices.Concat(table("/proc/net/"+protocol), table("/proc/net/"+protocol+"6")) {
			if len(row) < 10 || row[3] != state {
				continue
			}
			address := parseSocketAddress(row[1])
			if !slices.ContainsFunc(ports, func(p Port) bool { return p.Protocol == protocol && p.Number == address.Port() }) {
				continue
			}
			pid, program := socketOwner(row[9])
			switch {
			case strings.HasPrefix(program, artifactDir+"/"), filepath.Base(program) == "nodeagent":
			case pid != "":
				found = append(found, Listener{protocol, address, fmt.Sprintf("%s (pid %s)", filepath.Base(program), pid)})
			case protocol != "udp" || noTunnel != nil:
				found = append(found, Listener{Protocol: protocol, Address: address})
			}
		}
	}
	return found
}

// parseSocketAddress reads /proc/net's form: 32-bit words in the processor's byte order, and a port.
func parseSocketAddress(text string) netip.AddrPort {
	words, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	for word := range slices.Chunk(raw[:len(raw)&^3], 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	number, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(number))
}

func socketOwner(inode string) (pid, program string) {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == "socket:["+inode+"]" {
			process := filepath.Dir(filepath.Dir(descriptor))
			program, _ = os.Readlink(process + "/exe")
			return filepath.Base(process), strings.TrimSuffix(program, " (deleted)")
		}
	}
	return "", ""
}
