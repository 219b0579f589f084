// Package units holds the systemd units that nodeagent installs.
package units

import (
	"embed"
	"strings"
)

//go:embed *.service *.conf
var files embed.FS

// commandMark stands for the command line in a unit's file.
const commandMark = "@COMMAND@"

// Text returns the named unit, running that command.
func Text(name string, command ...string) string {
	text, err := files.ReadFile(name)
	if err != nil {
		panic(err) // names are constants
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = quote(word)
	}
	return strings.Replace(string(text), commandMark, strings.Join(words, " \\\n  "), 1)
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`, `$`, `$$`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// quote makes systemd pass a word on as it is.
func quote(word string) string { return `"` + escapes.Replace(word) + `"` }

var valueEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

// Environment returns an EnvironmentFile of variables, each given as NAME=VALUE.
func Environment(variables ...string) string {
	var text strings.Builder
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		text.WriteString(name + `="` + valueEscapes.Replace(value) + "\"\n")
	}
	return text.String()
}
