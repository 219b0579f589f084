// Command nodeagent makes a machine part of its cluster, and keeps it so.
package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/ignitegen/ignitegen/internal/agent"
	"github.com/ignitegen/ignitegen/internal/command"
)

func main() {
	os.Exit(command.Run(&cli.App{
		Name:  "nodeagent",
		Usage: "makes this machine part of its cluster, and keeps it so",
		Commands: append([]*cli.Command{joinCommand(), {
			Name:   "run",
			Usage:  "be the resident agent; systemd runs this",
			Action: run,
		}, {
			Name:   "status",
			Usage:  "say how far this machine is, and what it waits for; exit 1 unless it is ready",
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON"}},
			Action: status,
		}}, careCommands()...),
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
	if err := agent.Joined(); err != nil {
		return err
	}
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
