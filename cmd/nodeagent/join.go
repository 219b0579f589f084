package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ignitegen/ignitegen/internal/agent"
	"github.com/ignitegen/ignitegen/internal/command"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// tokenVariable is not the flag's own, since help would print its value.
const tokenVariable = "NODEAGENT_TOKEN"

func joinCommand() *cli.Command {
	return &cli.Command{
		Name:      "join",
		Usage:     "set this machine up, from its user_data or by hand, and return when it serves",
		ArgsUsage: "[what `kubeadm token create --print-join-command` prints]",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "role", Usage: "this machine's `ROLE`: etcd, master or worker"},
			&cli.StringSliceFlag{Name: "server", Usage: "a control-plane machine's `HOST`; may be repeated"},
			&cli.StringFlag{Name: "token", Usage: "the `TOKEN` from ignitegen token; or set " + tokenVariable},
			&cli.StringFlag{Name: "token-file", Usage: "read the token from `FILE`"},
			&cli.StringFlag{Name: "bundle", Usage: "the `FILE` from ignitegen bundle, for the first machine; it is deleted"},
			&cli.StringFlag{Name: "pool", Usage: "with --bundle, the pool's `NAME`", DefaultText: "the role's first"},
			&cli.StringFlag{Name: "name", Usage: "this machine's `NAME`", DefaultText: "its host name"},
			&cli.StringFlag{Name: "address", Usage: "the `ADDRESS` for cluster traffic", DefaultText: "the one that reaches the servers"},
			&cli.DurationFlag{Name: "timeout", Value: 15 * time.Minute, Usage: "how long to wait; the agent itself goes on"},
		}, kubeadmFlags()...),
		Action: join,
	}
}

func join(c *cli.Context) error {
	if isKubeadm, err := joinKubeadm(c); isKubeadm {
		return err
	}
	how, token, err := joinOptions(c)
	if err != nil {
		return err
	}
	a, err := newAgent()
	if err != nil {
		return err
	}
	switch {
	case c.IsSet("bundle"):
		err = a.JoinWithBundle(c.Context, how, c.String("bundle"), c.String("pool"))
	case token != "":
		err = a.JoinWithToken(c.Context, how, token)
	default:
		err = a.Join(c.Context, how.Role, how.Limit)
	}
	if errors.Is(err, agent.ErrAwaitsPartner) {
		fmt.Fprintf(os.Stderr, "Done: %v.\n", err)
		return nil
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "This machine serves in the role %s.\n", how.Role)
	}
	return err
}

func joinOptions(c *cli.Context) (how agent.ByHand, token string, err error) {
	how = agent.ByHand{
		Role: spec.Role(strings.ToLower(c.String("role"))), Name: c.String("name"), Servers: c.StringSlice("server"), Limit: c.Duration("timeout"),
	}
	if token, err = readToken(c); err != nil {
		return how, "", err
	}
	if c.IsSet("address") {
		if how.Address, err = netip.ParseAddr(c.String("address")); err != nil {
			return how, "", command.Usagef("--address is %q: give an IPv4 address", c.String("address"))
		}
	}
	byBundle := c.IsSet("bundle")
	switch {
	case c.Args().Present(): // not shown, since it may be a token
		err = command.Usagef("a word stands here without a flag: see `nodeagent join --help`")
	case !slices.Contains([]spec.Role{spec.RoleEtcd, spec.RoleMaster, spec.RoleWorker}, how.Role):
		err = command.Usagef("--role is %q: give etcd, master or worker", how.Role)
	case byBundle && (c.IsSet("token") || c.IsSet("token-file")):
		err = command.Usagef("give --bundle or a token, not both")
	case !byBundle && c.IsSet("pool"):
		err = command.Usagef("--pool goes with --bundle: a token names its own pool")
	case !byBundle && token != "" && len(how.Servers) == 0:
		err = command.Usagef("a token needs --server: run the whole line that `ignitegen token` prints")
	case !byBundle && token == "" && (c.IsSet("server") || c.IsSet("name") || c.IsSet("address")):
		err = command.Usagef("--server, --name and --address need --bundle, --token, --token-file or %s", tokenVariable)
	}
	return how, token, err
}

func readToken(c *cli.Context) (string, error) {
	switch {
	case c.IsSet("token") && c.IsSet("token-file"):
		return "", command.Usagef("give --token or --token-file, not both")
	case c.IsSet("token"):
		return c.String("token"), nil
	case c.IsSet("token-file"):
		text, err := os.ReadFile(c.String("token-file"))
		return strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")), err
	}
	return os.Getenv(tokenVariable), nil
}
