// Command nodeagent makes a machine part of its cluster, and keeps it so.
package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ignitegen/ignitegen/internal/agent"
	"github.com/ignitegen/ignitegen/internal/command"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func main() {
	os.Exit(command.Run(&cli.App{
		Name:  "nodeagent",
		Usage: "makes this machine part of its cluster, and keeps it so",
		Commands: []*cli.Command{{
			Name:  "join",
			Usage: "set this machine up from its user_data and metadata, and return when it serves",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "role", Usage: "this machine's `ROLE`: etcd, master or worker"},
				&cli.DurationFlag{Name: "timeout", Value: 15 * time.Minute, Usage: "how long to wait; the agent itself goes on"},
			},
			Action: join,
		}, {
			Name:   "run",
			Usage:  "be the resident agent; systemd runs this",
			Action: run,
		}, {
			Name:   "status",
			Usage:  "say how far this machine is, and what it waits for; exit 1 unless it is ready",
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON"}},
			Action: status,
		}},
	}, os.Args))
}

func newAgent() (*agent.Agent, error) {
	// The journal has the time already.
	return agent.New(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return attr
		},
	})))
}

func join(c *cli.Context) error {
	role := spec.Role(c.String("role"))
	if !slices.Contains([]spec.Role{spec.RoleEtcd, spec.RoleMaster, spec.RoleWorker}, role) {
		return command.Usagef("--role is %q: give etcd, master or worker", role)
	}
	a, err := newAgent()
	if err != nil {
		return err
	}
	if err := a.Join(c.Context, role, c.Duration("timeout")); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "This machine serves in the role %s.\n", role)
	return nil
}

func run(c *cli.Context) error {
	a, err := newAgent()
	if err != nil {
		return err
	}
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	go func() {
		for range reloads {
			a.Wake()
		}
	}()
	return a.Run(c.Context)
}

func status(c *cli.Context) error {
	report, err := agent.LastReport()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
			return err
		}
	} else {
		fmt.Println(report.Story())
	}
	if !report.Ready {
		return command.Exit(1)
	}
	return nil
}
