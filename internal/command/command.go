// Package command runs a command line the same way for both programs.
//
// Exit 0 is success, 1 failure, and 2 wrong usage or an invalid spec.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/version"
)

type usageError struct{ error }

// Usagef returns an error that exits with 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Exit is an error that only sets the exit code, for a command that has said all there is.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit %d", int(e)) }

// Run runs the app until it ends or is interrupted, and returns the exit code.
func Run(app *cli.App, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	app.Version = version.Number
	app.ExitErrHandler = func(*cli.Context, error) {}
	app.OnUsageError, app.Action = wrongUsage, needsSubcommand
	strict(app.Commands)

	err := app.RunContext(ctx, args)
	if err == nil {
		return 0
	}
	if code, quiet := errors.AsType[Exit](err); quiet {
		return int(code)
	}
	if invalid, ok := errors.AsType[*spec.Invalid](err); ok {
		fmt.Fprintln(os.Stderr, invalid)
		return 2
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("interrupted; run it again to go on (%w)", err)
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", app.Name, err)
	// The parser's own type is what it gives for help on no such command.
	_, noSuchTopic := err.(cli.ExitCoder) //nolint:errorlint // a wrapped one is a child process's
	if _, usage := errors.AsType[usageError](err); usage || noSuchTopic {
		return 2
	}
	return 1
}

// strict makes every command refuse what it would otherwise pass over.
func strict(commands []*cli.Command) {
	for _, c := range commands {
		c.OnUsageError, c.HideHelpCommand = wrongUsage, true
		switch {
		case len(c.Subcommands) > 0:
			c.Action = needsSubcommand
			strict(c.Subcommands)
		case c.ArgsUsage == "":
			c.Before = func(c *cli.Context) error {
				if c.Args().Present() {
					return wrongUsage(c, fmt.Errorf("%q is not expected here", c.Args().First()), true)
				}
				return nil
			}
		}
	}
}

func wrongUsage(c *cli.Context, err error, _ bool) error {
	return Usagef("%w: see `%s --help`", err, c.Command.HelpName)
}

func needsSubcommand(c *cli.Context) error {
	var names []string
	for _, sub := range c.Command.VisibleCommands() {
		names = append(names, sub.Name)
	}
	problem := "name a command"
	if c.Args().Present() {
		problem = fmt.Sprintf("there is no command %q", c.Args().First())
	}
	return wrongUsage(c, fmt.Errorf("%s; there are %s", problem, strings.Join(names, ", ")), true)
}
