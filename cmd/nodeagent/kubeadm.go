package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ignitegen/ignitegen/internal/agent"
	"github.com/ignitegen/ignitegen/internal/command"
	"github.com/ignitegen/ignitegen/internal/kubeadm"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const pinFlag = "discovery-token-ca-cert-hash"

func kubeadmFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: pinFlag, Usage: "for a kubeadm cluster, its CA's `sha256:HASH`; may be repeated"},
		&cli.StringFlag{Name: "mirror", Usage: "for a kubeadm cluster, the `URL` to take programs and their checksums from", DefaultText: "upstream"},
	}
}

// joinKubeadm reports false if the command line is not kubeadm's.
func joinKubeadm(c *cli.Context) (bool, error) {
	if !isKubeadmLine(c) {
		return false, nil
	}
	how, err := kubeadmOptions(c)
	if errors.Is(err, flag.ErrHelp) {
		return true, cli.ShowSubcommandHelp(c)
	} else if err != nil {
		// A token may stand where another value belongs.
		return true, command.Usagef("%s", kubeadm.Redact(err.Error()))
	}
	a, err := newAgent()
	if err != nil {
		return true, err
	}
	awaitsNetwork, err := a.JoinKubeadm(c.Context, how)
	if err != nil {
		return true, err
	}
	if awaitsNetwork {
		fmt.Fprintln(os.Stderr, "This machine has joined. Its Node is Ready once the cluster's pod network has started on it: see `kubectl get nodes`.")
	} else {
		fmt.Fprintln(os.Stderr, "This machine serves in the role worker.")
	}
	return true, nil
}

func isKubeadmLine(c *cli.Context) bool {
	if c.IsSet(pinFlag) || c.IsSet("mirror") {
		return true
	}
	return !c.IsSet("server") && !c.IsSet("bundle") &&
		slices.ContainsFunc(c.Args().Slice(), func(word string) bool { return word == "kubeadm" || strings.Contains(word, ":") })
}

func kubeadmOptions(c *cli.Context) (how agent.ByKubeadm, err error) {
	words, err := readLateFlags(c)
	if err != nil {
		return how, err
	}
	if len(words) >= 2 && words[0] == "kubeadm" && words[1] == "join" {
		words = words[2:]
	}
	how.ByHand = agent.ByHand{Role: spec.Role(strings.ToLower(c.String("role"))), Name: c.String("name"), Limit: c.Duration("timeout")}
	how.Mirror = c.String("mirror")
	how.Address, _ = netip.ParseAddr(c.String("address"))
	switch {
	case c.IsSet("server") || c.IsSet("bundle") || c.IsSet("pool"):
		return how, errors.New("--server, --bundle and --pool are for ignitegen's clusters, and --mirror and --" + pinFlag + " for kubeadm's: give one kind")
	case len(words) != 1:
		return how, errors.New("exactly one word, HOST:PORT, stands without a flag: " + kubeadm.NewLine)
	case how.Role != spec.RoleWorker:
		return how, errors.New("only workers join a kubeadm cluster this way: give --role worker")
	case c.IsSet("address") && !how.Address.Is4():
		return how, fmt.Errorf("--address is %q: give an IPv4 address", c.String("address"))
	case c.IsSet("mirror") && !isMirrorURL(how.Mirror):
		return how, errors.New("--mirror is no URL of a directory: give https://HOST/PATH")
	}
	token, err := readToken(c)
	if err != nil {
		return how, err
	}
	how.Line, err = kubeadm.ParseLine(words[0], token, c.StringSlice(pinFlag))
	return how, err
}

func isMirrorURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && !strings.ContainsAny(text, "?#")
}

// readLateFlags sets the flags after the first bare word, where cli stops, and returns the bare words.
func readLateFlags(c *cli.Context) (words []string, err error) {
	late := flag.NewFlagSet("", flag.ContinueOnError)
	late.SetOutput(io.Discard)
	for _, known := range c.Command.Flags {
		name := known.Names()[0]
		set := func(value string) error { return c.Set(name, value) }
		if _, bare := known.(*cli.BoolFlag); !bare {
			late.Func(name, "", set)
		} else if known != cli.HelpFlag {
			late.BoolFunc(name, "", set)
		}
	}
	controlPlane := late.Bool("control-plane", false, "")

	var args []string
	for _, arg := range c.Args().Slice() {
		// The line may come in quotes, as one word, and `kubeadm init` breaks it with a backslash.
		if strings.Contains(arg, " --") {
			args = append(args, strings.Fields(strings.ReplaceAll(arg, `\`, " "))...)
		} else {
			args = append(args, arg)
		}
	}
	for len(args) > 0 {
		words = append(words, args[0])
		if err := late.Parse(args[1:]); *controlPlane {
			return nil, errors.New("this line is for a control-plane machine: join that with kubeadm, or leave out --control-plane and --certificate-key")
		} else if err != nil {
			return nil, fmt.Errorf("%w: see `nodeagent join --help`", err)
		}
		args = late.Args()
	}
	return words, nil
}
