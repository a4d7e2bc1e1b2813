package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/contract-test/runner/contracttest"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/asyncapi/tree"
)

const (
	configName    = "contract-test.yaml"
	largestConfig = 1 << 20
	// fromConfig annotates a flag that the file has set.
	fromConfig = "from-config"
)

// config is a file that holds flags and the service's command.
type config struct {
	path    string
	command []string

	problems asyncapi.Diagnostics
}

// apply sets the flags that neither an argument nor a variable has. It sets all that it can, so that a faulty file still gets its reports.
func (c *config) apply(command *cobra.Command, documents []string) error {
	named := c.path != ""
	if !named {
		// The name is no one's to reserve: it may be the document or an overlay.
		if slices.ContainsFunc(documents, (&reportFile{path: configName}).isAt) {
			return nil
		}
		c.path = configName
	}
	text, err := asyncapi.ReadUpTo(c.path, largestConfig)
	if errors.Is(err, fs.ErrNotExist) && !named {
		c.path = ""
		return nil
	} else if err != nil {
		return fmt.Errorf("the settings cannot be read: %w", err)
	}
	root, problems := tree.Parse(c.path, text)
	c.problems = append(c.problems, asyncapi.DiagnosticsOf(problems)...)
	if !root.Empty() && !root.Is(tree.Map) {
		c.refuse(root, "the settings must be a mapping", "write each flag as a key, such as spec: asyncapi.yaml")
	}
	known := configKeys(command.Root())
	for _, field := range root.Entries() {
		switch key, flag := field.Key.Text, command.Flags().Lookup(field.Key.Text); {
		case !slices.Contains(known, key):
			c.refuseKey(field.Key, known)
		case key == "command":
			c.readCommand(field.Value)
		case flag != nil && !flag.Changed:
			c.set(command.Flags(), flag, field.Value)
		}
	}
	if len(c.problems) > 0 {
		return &contracttest.DocumentError{Diagnostics: c.problems}
	}
	return nil
}

// configKeys gives the flags of every command that reads the file, since one file serves them all.
func configKeys(root *cobra.Command) []string {
	keys := []string{"command"}
	for _, command := range root.Commands() {
		if flags := command.Flags(); flags.Lookup("config") != nil {
			flags.VisitAll(func(flag *pflag.Flag) { keys = append(keys, flag.Name) })
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "config" || key == "help" })
}

// refuse leaves the line itself out, which may hold a secret that was put in the wrong place.
func (c *config) refuse(at *tree.Node, message, remedy string) {
	position := at.Position()
	position.Source = ""
	c.problems = append(c.problems, asyncapi.Diagnostic{Severity: asyncapi.Error, Message: message, Remedy: remedy, Position: position})
}

func (c *config) refuseKey(key *tree.Node, known []string) {
	remedy := "use command, or the name of a flag without its dashes"
	if slices.Contains(known, key.Text+"-file") {
		remedy = fmt.Sprintf("keep secrets out of this file: give %s-file, or set %s", key.Text, variableOf(key.Text))
	} else if meant := asyncapi.Closest(key.Text, known); meant != "" {
		remedy = fmt.Sprintf("did you mean %q?", meant)
	}
	c.refuse(key, fmt.Sprintf("there is no setting %q", key.Text), remedy)
}

func (c *config) readCommand(value *tree.Node) {
	const shellSigns = "\"'\\$`|&;<>*?~#\n"
	if c.command = strings.Fields(value.Scalar()); strings.ContainsAny(value.Scalar(), shellSigns) || len(c.command) > 0 && strings.Contains(c.command[0], "=") {
		c.refuse(value, "the command is started without a shell, and this one needs one", "write its words as a list, such as [sh, -c, 'A=1 exec ./service']")
	} else if !value.Is(tree.String) {
		c.command = c.texts(value, "command", "write its words as a list, such as [java, -jar, service.jar]")
	}
}

// texts gives one for a scalar, and one for each item of a list.
func (c *config) texts(value *tree.Node, key, remedy string) (texts []string) {
	items := value.Elements()
	if !value.Is(tree.List) {
		items = []*tree.Node{value}
	}
	for _, item := range items {
		if item.Empty() || item.Is(tree.Map) || item.Is(tree.List) {
			c.refuse(item, fmt.Sprintf("%s cannot be %s here", key, item.Kind), remedy)
			return nil
		}
		texts = append(texts, item.Text)
	}
	return texts
}

func (c *config) set(flags *pflag.FlagSet, flag *pflag.Flag, value *tree.Node) {
	kind, usage := pflag.UnquoteUsage(flag)
	remedy := "it gives " + usage
	var texts []string
	if flag.Name == "param" && value.Is(tree.Map) {
		for _, field := range value.Fields {
			for _, text := range c.texts(field.Value, field.Key.Text, remedy) {
				texts = append(texts, field.Key.Text+"="+text)
			}
		}
	} else if _, repeatable := flag.Value.(pflag.SliceValue); value.Is(tree.List) && !repeatable {
		c.refuse(value, flag.Name+" takes one value, not a list", remedy)
	} else {
		texts = c.texts(value, flag.Name, "quote a value that starts with {; "+remedy)
	}
	for _, text := range texts {
		if (kind == "file" || kind == "folder") && !filepath.IsAbs(text) && c.folder() != "." {
			text = filepath.Join(c.folder(), text)
		}
		if err := flags.Set(flag.Name, text); err != nil {
			c.refuse(value, fmt.Sprintf("%s: %v", flag.Name, errors.Unwrap(err)), remedy)
		}
	}
	_ = flags.SetAnnotation(flag.Name, fromConfig, []string{c.path})
}

func (c *config) folder() string { return filepath.Dir(c.path) }
