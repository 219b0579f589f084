package main

import "github.com/urfave/cli/v2"

func careCommands() []*cli.Command { return nil }
