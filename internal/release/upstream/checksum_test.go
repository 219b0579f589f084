package upstream

import (
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestChecksum(t *testing.T) {
	ours, other := strings.Repeat("ab", 32), strings.Repeat("cd", 32)
	kubelet := KubernetesBinary("kubelet", "1.37.2", spec.AMD64)
	runc := Files(spec.ProgramRunc, "1.4.4", spec.AMD64)[0]
	tests := []struct {
		name          string
		file          File
		text, wantErr string
	}{
		{name: "digest alone", file: kubelet, text: ours},
		{name: "upper case, BOM and CRLF", file: kubelet, text: "\ufeff" + strings.ToUpper(ours) + "\r\n"},
		{name: "digest and name", file: kubelet, text: ours + "  kubelet\n"},
		{name: "binary mode and a folder", file: kubelet, text: ours + " *./bin/kubelet\n"},
		{name: "among look-alikes", file: runc, text: other + "  runc.amd64.asc\r\n" + ours + "  runc.amd64\r\n" + other + "  xrunc.amd64\r\n"},
		{name: "another file's", file: kubelet, text: ours + "  kubectl\n", wantErr: "no sha256 for kubelet"},
		{name: "nameless in a shared list", file: runc, text: ours, wantErr: "no sha256 for runc.amd64"},
		{name: "nameless amid text", file: kubelet, text: "Request id:\n" + ours, wantErr: "no sha256"},
		{name: "HTML that holds a digest", file: kubelet, text: "\n<html><pre>\n" + ours + "  kubelet\n</pre>", wantErr: "HTML"},
		{name: "cut short", file: kubelet, text: ours[:60], wantErr: "no sha256"},
		{name: "sha512", file: kubelet, text: ours + ours, wantErr: "no sha256"},
		{name: "empty", file: kubelet, wantErr: "no sha256"},
		{name: "two answers", file: runc, text: ours + "  runc.amd64\n" + other + "  runc.amd64\n", wantErr: "two different"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := tt.file.Checksum(tt.text)
			if tt.wantErr == "" && got != ours {
				t.Errorf("Checksum = %q, %v; want %q", got, err, ours)
			}
			if tt.wantErr != "" && (err == nil || !strings.Contains(err.Error(), tt.wantErr)) {
				t.Errorf("Checksum = %q, %v; want an error with %q", got, err, tt.wantErr)
			}
		})
	}
}
