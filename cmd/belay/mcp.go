package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/agent/mcp"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

func mcpCommand(f *flags) *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Add, list, remove and test MCP servers"}
	cmd.AddCommand(mcpAddCommand(f), &cobra.Command{
		Use: "remove NAME", Short: "Remove a server from your tools.json", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return editServers(cmd, f, args[0], "Removed %s from %s.\n", func(doc *jsonc.Document) error {
				if !doc.Delete("mcpServers", args[0]) {
					return fmt.Errorf("your tools.json has no MCP server %q; `belay mcp list` shows where each is set", args[0])
				}
				return nil
			})
		},
	}, &cobra.Command{
		Use: "list", Short: "List the servers in force, without starting them", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return listServers(cmd, f) },
	}, &cobra.Command{
		Use: "test [NAME...]", Short: "Start servers in the sandbox, and list their tools",
		RunE: func(cmd *cobra.Command, names []string) error { return testServers(cmd, f, names, false) },
	}, &cobra.Command{
		Use: "approve NAME", Short: "Accept a server's changed tools", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error { return testServers(cmd, f, names, true) },
	})
	return cmd
}

func mcpAddCommand(f *flags) *cobra.Command {
	var entry struct {
		Command string            `json:"command,omitempty"`
		Args    []string          `json:"args,omitempty"`
		URL     string            `json:"url,omitempty"`
		Env     map[string]string `json:"env,omitempty"`
		Headers map[string]string `json:"headers,omitempty"`
		Sandbox layers.Grant      `json:"sandbox,omitzero"`
	}
	var env, headers []string
	cmd := &cobra.Command{
		Use:   "add NAME (URL | -- COMMAND [ARG...])",
		Short: "Add a server to your tools.json",
		Example: `  belay mcp add docs https://mcp.example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'
  belay mcp add notes --read ~/notes -- mcp-server-filesystem ~/notes`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			name := args[0]
			if !mcp.ValidName(name) {
				return app.Usage(fmt.Errorf("%q can't be part of a tool's name; use up to 32 letters, digits, - and single _", name))
			}
			if len(args) == 2 && (strings.HasPrefix(args[1], "http://") || strings.HasPrefix(args[1], "https://")) {
				entry.URL = args[1]
			} else {
				entry.Command, entry.Args = args[1], args[2:]
			}
			if entry.Env, err = pairs(env, "--env", "="); err != nil {
				return err
			}
			if entry.Headers, err = pairs(headers, "--header", ":"); err != nil {
				return err
			}
			return editServers(cmd, f, name, "Added %s to %s. Try it with `belay mcp test`.\n", func(doc *jsonc.Document) error {
				if doc.Delete("mcpServers", name) {
					return fmt.Errorf("there is already an MCP server %q; `belay mcp remove` it first", name)
				}
				return doc.Set(entry, "mcpServers", name)
			})
		},
	}
	cmd.Flags().StringArrayVarP(&env, "env", "e", nil, "set `NAME=VALUE` for the server")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "send `'NAME: VALUE'` to the server")
	cmd.Flags().StringArrayVar(&entry.Sandbox.Read, "read", nil, "let the server read `PATH`")
	cmd.Flags().StringArrayVar(&entry.Sandbox.Write, "write", nil, "let the server write `PATH`")
	cmd.Flags().StringArrayVar(&entry.Sandbox.Network, "network", nil, "let the server reach `HOST`")
	return cmd
}

func pairs(list []string, flag, separator string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range list {
		name, value, ok := strings.Cut(pair, separator)
		if !ok {
			return nil, app.Usage(fmt.Errorf("%s takes NAME%sVALUE", flag, separator))
		}
		values[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return values, nil
}

// editServers changes a server's entry, and forgets the tools that were pinned under its name.
func editServers(cmd *cobra.Command, f *flags, name, done string, change func(*jsonc.Document) error) error {
	place, err := app.Locate(f.Options)
	if err != nil {
		return err
	}
	if err := jsonc.Edit(place.Config.ToolsFile, change); err != nil {
		return app.Usage(err)
	}
	if err := os.Remove(place.PinFile(name, layers.MCPServer{})); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), done, plain.Line(name), plain.Path(place.Home, place.Config.ToolsFile))
	return nil
}

func openServers(cmd *cobra.Command, f *flags) (*app.Project, error) {
	project, err := app.OpenProject(f.Options)
	if err != nil {
		return nil, err
	}
	for _, notice := range project.Notices() {
		cmd.PrintErrln("belay:", plain.Text(notice))
	}
	if len(project.Stack.MCP) == 0 {
		cmd.PrintErrln("No MCP server is in force; add one with `belay mcp add`.")
	}
	return project, nil
}

func listServers(cmd *cobra.Command, f *flags) error {
	project, err := openServers(cmd, f)
	if err != nil {
		return err
	}
	defer project.Close()
	secrets := project.Redactor()
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, name := range slices.Sorted(maps.Keys(project.Stack.MCP)) {
		server := project.Stack.MCP[name]
		what := cmp.Or(config.MaskURL(server.URL), strings.Join(append([]string{server.Command}, server.Args...), " "))
		fmt.Fprintf(table, "%s\t%s\t%s\n", plain.Line(name), plain.Line(secrets.String(what)), plain.Line(policy.Where(server.Origin)))
	}
	return table.Flush()
}

// trialHost runs servers outside any session.
type trialHost struct {
	app.MCPHost
	out     io.Writer
	secrets *redact.Redactor
	approve bool
}

func (h trialHost) Approve(_ context.Context, name, diff string) error {
	if !h.approve {
		return errors.New("not yet approved")
	}
	_, err := fmt.Fprintf(h.out, "Accepted for %s:\n%s", plain.Line(name), plain.Text(h.secrets.String(diff)))
	return err
}

func (trialHost) Record(string, string) error { return nil }

func (h trialHost) Warn(text string) { fmt.Fprintln(h.out, plain.Text(h.secrets.String(text))) }

func testServers(cmd *cobra.Command, f *flags, names []string, approve bool) error {
	project, err := openServers(cmd, f)
	if err != nil {
		return err
	}
	defer project.Close()
	chosen := maps.Clone(project.Stack.MCP)
	for _, name := range names {
		if _, ok := chosen[name]; !ok {
			return app.Usage(fmt.Errorf("no MCP server %q is in force; `belay mcp list` shows those that are", name))
		}
	}
	maps.DeleteFunc(chosen, func(name string, _ layers.MCPServer) bool { return len(names) > 0 && !slices.Contains(names, name) })

	ctx, stop := untilSignal(cmd.Context(), os.Interrupt)
	defer stop()
	servers := mcp.Start(chosen, trialHost{app.MCPHost{Project: project}, cmd.ErrOrStderr(), project.Redactor(), approve}, f.Version)
	defer servers.Close()
	servers.Wait(ctx)
	servers.Tools(ctx)
	for _, status := range servers.Status() {
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %s, %d tools\n", plain.Line(status.Name), status.State, len(status.Tools))
		for _, tool := range status.Tools {
			fmt.Fprintln(cmd.OutOrStdout(), " ", tool)
		}
		if status.State != mcp.Ready || len(status.Withheld) > 0 {
			err = exitFailed
		}
	}
	return cmp.Or(ctx.Err(), err)
}
