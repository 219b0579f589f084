package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/ignitegen/ignitegen/internal/command"
)

// parseKubeadm describes what join would do with those words, and does none of it.
func parseKubeadm(t *testing.T, words []string) (said string) {
	join := joinCommand()
	join.Action = func(c *cli.Context) error {
		if !isKubeadmLine(c) {
			said = "not kubeadm's"
		} else if how, err := kubeadmOptions(c); err != nil {
			said = err.Error()
		} else {
			said = fmt.Sprintf("%s %s %s %v name=%s address=%s mirror=%s limit=%s",
				how.Line.Host, how.Line.Port, how.Line.Token.Reveal(), how.Line.Pins, how.Name, how.Address, how.Mirror, how.Limit)
		}
		return nil
	}
	if code := command.Run(&cli.App{Commands: []*cli.Command{join}}, append([]string{"nodeagent", "join"}, words...)); code != 0 {
		t.Fatalf("exit %d", code)
	}
	return said
}

func TestKubeadmArguments(t *testing.T) {
	const token = "abcdef.0123456789abcdef"
	pin, second := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte(token+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	hash := " --discovery-token-ca-cert-hash " + pin
	line, parsed := "api:6443 --token "+token+hash, "api 6443 "+token+" ["+pin+"]"
	tests := []struct{ name, words, quoted, env, want string }{
		{name: "as printed", words: "--role worker kubeadm join " + line, want: parsed},
		{name: "without kubeadm's name", words: "--role worker " + line, want: parsed},
		{name: "in quotes", words: "--role worker", quoted: "kubeadm join " + line + " ", want: parsed},
		{name: "as kubeadm init prints it", words: "--role worker", quoted: "kubeadm join api:6443 --token " + token + " \\\n\t" + hash, want: parsed},
		{name: "the server last", words: "--role worker --token=" + token + hash + " api:6443", want: parsed},
		{name: "our flags last", words: line + " --role worker --name w1 --address 10.0.0.7 --mirror https://m.test/k --timeout 1m",
			want: parsed + " name=w1 address=10.0.0.7 mirror=https://m.test/k limit=1m0s"},
		{name: "hashes on both sides", words: "--role worker --discovery-token-ca-cert-hash " + second + " " + line, want: "[" + second + " " + pin + "]"},
		{name: "token in a file", words: "--role worker api:6443 --token-file " + file + hash, want: parsed},
		{name: "token in the environment", words: "--role worker api:6443" + hash, env: token, want: parsed},
		{name: "the flag beats the environment", words: "--role worker " + line, env: "zzzzzz.0123456789abcdef", want: parsed},

		{name: "ignitegen's line", words: "--role worker --server 10.0.0.1 --token x", want: "not kubeadm's"},
		{name: "by user_data", words: "--role worker", want: "not kubeadm's"},
		{name: "both kinds", words: "--role worker " + line + " --server 10.0.0.1", want: "give one kind"},
		{name: "no role", words: line, want: "give --role worker"},
		{name: "a master", words: "--role master " + line, want: "give --role worker"},
		{name: "a control-plane line", words: "--role worker " + line + " --control-plane --certificate-key 00", want: "join that with kubeadm"},
		{name: "no hash", words: "--role worker api:6443 --token " + token, want: "hash is missing"},
		{name: "no way around the hash", words: "--role worker " + line + " --discovery-token-unsafe-skip-ca-verification", want: "not defined"},
		{name: "a hash cut short", words: "--role worker " + line[:len(line)-1], want: "64 hex digits"},
		{name: "no token", words: "--role worker api:6443" + hash, want: "there is no token"},
		{name: "a token cut short", words: "--role worker api:6443 --token abcdef.0123" + hash, want: "not kubeadm's, which"},
		{name: "two tokens", words: "--role worker " + line + " --token-file " + file, want: "not both"},
		{name: "a token without its flag", words: "--role worker api:6443 " + token + hash, want: "exactly one word"},
		{name: "no server", words: "--role worker --token " + token + hash, want: "exactly one word"},
		{name: "no port", words: "--role worker api --token " + token + hash, want: "not given as HOST:PORT"},
		{name: "a URL for a server", words: "--role worker https://" + line, want: "not given as HOST:PORT"},
		{name: "an IPv6 address", words: "--role worker " + line + " --address fd00::1", want: "give an IPv4 address"},
		{name: "a directory for a mirror", words: "--role worker " + line + " --mirror /srv/mirror", want: "give https://"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Setenv(tokenVariable, tt.env)
			words := strings.Fields(tt.words)
			if tt.quoted != "" {
				words = append(words, tt.quoted)
			}
			if got := parseKubeadm(t, words); !strings.Contains(got, tt.want) {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}
