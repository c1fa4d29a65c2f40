package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/doctor"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/setup"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/connect"
	"github.com/belay-agent/belay/providers/mock"
)

func providerCommands(f *flags) []*cobra.Command {
	return []*cobra.Command{setupCommand(f), doctorCommand(f)}
}

func setupCommand(f *flags) *cobra.Command {
	var skipTest bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Choose a provider, key and model, test them and save them",
		Long:  "Asks for a provider, key and model, tests them and saves them in settings.json.\nGiven any of them as a flag, it asks nothing.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context(), os.Interrupt)
			defer stop()
			err := setup.Run(ctx, setup.Options{Flags: f.Config, SkipTest: skipTest, In: cmd.InOrStdin(), Out: cmd.OutOrStdout()})
			if ctx.Err() != nil || errors.As(err, new(*connect.Error)) {
				return err
			}
			return app.Usage(err)
		},
	}
	f.addModel(cmd.Flags())
	cmd.Flags().BoolVar(&skipTest, "no-test", false, "save without trying the connection")
	return cmd
}

func doctorCommand(f *flags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, key, endpoint, model, shell and sandbox",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context(), os.Interrupt)
			defer stop()
			options := doctor.Options{Flags: f.Config}
			if f.Mock {
				endpoint, done, err := chosenEndpoint(f)
				if err != nil {
					return err
				}
				defer done()
				options.Endpoint = &endpoint
			}
			report := doctor.Run(ctx, options)
			err := ctx.Err()
			if err == nil && asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			} else if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.Healthy() {
				return exitFailed
			}
			return err
		},
	}
	f.addModel(cmd.Flags())
	cmd.Flags().BoolVar(&f.Mock, "mock", false, "check the scripted model in place of a provider")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}

// chosenEndpoint is the endpoint that the flags and the settings name, which serves until done is called.
func chosenEndpoint(f *flags) (endpoint providers.Endpoint, done func(), err error) {
	if f.Mock {
		server, err := mock.Demo()
		if err != nil {
			return endpoint, nil, err
		}
		return server.Endpoint(providers.Format(f.Config.Format)), server.Close, nil
	}
	cfg, err := config.Load(f.Config)
	if err == nil {
		endpoint, err = cfg.Endpoint("")
	}
	return endpoint, func() {}, app.Usage(err)
}

func listModels(cmd *cobra.Command, f *flags) error {
	endpoint, done, err := chosenEndpoint(f)
	if err != nil {
		return err
	}
	defer done()
	conn, err := connect.New(endpoint)
	if err != nil {
		return app.Usage(err)
	}
	models, err := conn.Models(cmd.Context())
	if err != nil {
		return err
	}
	if len(models) == 0 {
		return fmt.Errorf("%s lists no models; load one in the server, or name one with --model", conn.Address())
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tNAME\tWINDOW\t$ A MILLION TOKENS, IN/OUT")
	for _, m := range models {
		window, price := "-", "-"
		if !m.Guessed {
			window = strconv.Itoa(m.Window)
		}
		if m.Price != nil {
			price = fmt.Sprintf("%.2f/%.2f", m.Price.Input, m.Price.Output)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", plain.Line(m.ID), plain.Line(m.Name), window, price)
	}
	return table.Flush()
}
