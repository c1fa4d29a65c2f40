package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/acp"
)

func acpCommand(f *flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Serve an editor over the Agent Client Protocol, on stdio",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context(), os.Interrupt)
			defer stop()
			return acp.Serve(ctx, f.Options, os.Stdin, os.Stdout)
		},
	}
	f.addAgent(cmd)
	return cmd
}
