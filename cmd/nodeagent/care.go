package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ignitegen/ignitegen/internal/agent"
	"github.com/ignitegen/ignitegen/internal/checks"
	"github.com/ignitegen/ignitegen/internal/command"
)

func careCommands() []*cli.Command {
	return []*cli.Command{{
		Name:   "doctor",
		Usage:  "name what is wrong with this machine, and the remedy; exit 1 unless it is well",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON"}},
		Action: doctor,
	}, {
		Name:   "reset",
		Usage:  "leave the cluster, and remove all that join made",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "go on if the cluster cannot be told, even if this destroys etcd's last copy"}},
		Action: reset,
	}}
}

func doctor(c *cli.Context) error {
	patient, err := agent.Examine(slog.Default())
	if err != nil {
		return err
	}
	problems, err := patient.Diagnose(c.Context)
	if err != nil {
		return err
	}
	well := len(problems) == 0
	switch {
	case c.Bool("json"):
		err = json.NewEncoder(os.Stdout).Encode(struct {
			Well     bool            `json:"well"`
			Problems checks.Problems `json:"problems"`
		}{well, problems})
	case well:
		fmt.Println("This machine is well.")
	default:
		fmt.Println(problems)
	}
	if err == nil && !well {
		return command.Exit(1)
	}
	return err
}

func reset(c *cli.Context) error {
	patient, err := agent.Examine(slog.Default())
	if err != nil {
		return err
	}
	say := func(line string) { fmt.Fprintln(os.Stderr, line) }
	if err := patient.Reset(c.Context, c.Bool("force"), say); err != nil {
		return err
	}
	say("This machine is in no cluster, and stays so until you run `nodeagent join`.")
	return nil
}
