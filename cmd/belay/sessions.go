package main

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
)

func sessionsCommand(f *flags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List this project's sessions, newest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := app.Locate(f.Options)
			if err != nil {
				return err
			}
			list, err := place.Sessions()
			switch {
			case err != nil:
				return err
			case asJSON:
				text, err := plain.JSON(listed(list))
				if err == nil {
					_, err = fmt.Fprint(cmd.OutOrStdout(), text)
				}
				return err
			case len(list) == 0:
				cmd.PrintErrln("This project has no sessions yet.")
				return nil
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tUPDATED\tNAME\tMODEL\tMESSAGES\tTOKENS\tTITLE")
			for _, s := range list {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", plain.Line(s.ID), s.Updated.Local().Format("2006-01-02 15:04"),
					plain.Line(s.Name), plain.Line(s.Model), s.Messages, s.Usage.Prompt()+s.Usage.Output, plain.Line(s.Title))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type listedSession struct {
	ID      string    `json:"id"`
	Updated time.Time `json:"updated"`
	session.Info
}

func listed(list []session.Info) []listedSession {
	rows := make([]listedSession, len(list))
	for i, info := range list {
		rows[i] = listedSession{info.ID, info.Updated, info}
	}
	return rows
}
