package main

import (
	"bufio"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy/audit"
)

func auditCommands(f *flags) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Verify, read and replay the audit log",
		Long: `Every run logs each decision before the call runs, and seals the log when it ends.
A LOG is a file, or a folder of them. It defaults to the logFile setting, or this project's latest in $BELAY_HOME/audit.`,
	}
	cmd.AddCommand(auditVerify(f), auditShow(f), auditReplay(f), auditSuggest(f), auditReport(f), auditKey(f), auditKeygen())
	return []*cobra.Command{cmd}
}

// logs is what a subcommand of audit reads.
type logs struct {
	audit.Source
	home string
}

// onLogs makes the RunE of a subcommand whose arguments are logs. It reports each line that is no record.
func onLogs(f *flags, run func(cmd *cobra.Command, out io.Writer, l logs) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, names []string) error {
		paths, err := config.Locate(f.Config)
		if err != nil {
			return app.Usage(err)
		}
		found, err := findLogs(f, names)
		if err != nil {
			return app.Usage(err)
		}
		damaged := func(path string, line int64) {
			fmt.Fprintf(cmd.ErrOrStderr(), "belay: %s: line %d is no record, and was skipped\n", plain.Line(path), line)
		}
		out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		err = run(cmd, out, logs{audit.Source{Paths: found, Damaged: damaged}, paths.Home})
		return cmp.Or(out.Flush(), err)
	}
}

// findLogs returns the logs that are named, or else the one that the last run here wrote.
func findLogs(f *flags, names []string) ([]string, error) {
	if len(names) > 0 {
		return audit.Locate(names...)
	}
	place, err := app.Locate(f.Options)
	if err != nil {
		return nil, err
	}
	if place.Config.LogFile != "" {
		return audit.Locate(place.Config.LogFile)
	}
	latest, err := audit.Latest(place.Config.Home, place.Workspace)
	return []string{latest}, err
}

func addKeyFlag(cmd *cobra.Command, keys *[]string) {
	cmd.Flags().StringArrayVar(keys, "key", nil, "trust only this public `KEY`, a file or the key itself (default: this machine's)")
}

func (l logs) trusted(keys []string) ([]ed25519.PublicKey, error) {
	trusted, err := audit.TrustedKeys(keys, l.home, os.Getenv(audit.KeyVariable))
	return trusted, app.Usage(err)
}

func auditVerify(f *flags) *cobra.Command {
	var keys []string
	cmd := &cobra.Command{
		Use:   "verify [LOG...]",
		Short: "Check that a log is complete, unchanged and sealed; exit 1 if not",
		RunE: onLogs(f, func(_ *cobra.Command, out io.Writer, l logs) error {
			trusted, err := l.trusted(keys)
			if err != nil {
				return err
			}
			var failed error
			for _, path := range l.Paths {
				v, err := audit.VerifyFile(path, trusted)
				if err != nil {
					return err
				}
				fmt.Fprintf(out, "%s: %s\n", plain.Line(path), v)
				for _, key := range v.Keys {
					fmt.Fprintln(out, "  sealed by", key)
				}
				for _, problem := range v.Problems {
					fmt.Fprintln(out, " ", plain.Line(problem.String()))
					failed = exitFailed
				}
			}
			return failed
		}),
	}
	addKeyFlag(cmd, &keys)
	return cmd
}

func auditKey(f *flags) *cobra.Command {
	return &cobra.Command{
		Use:   "key",
		Short: "Print the public key that runs here are sealed with",
		Long:  "Print the public half of $" + audit.KeyVariable + " or, if that is not set, of this installation's key.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			paths, err := config.Locate(f.Config)
			if err != nil {
				return app.Usage(err)
			}
			var key ed25519.PrivateKey
			if supplied := os.Getenv(audit.KeyVariable); supplied != "" {
				key, err = audit.ParsePrivateKey(supplied)
			} else {
				key, err = audit.InstallationKey(paths.Home)
			}
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), audit.FormatKey(audit.PublicKey(key)))
			}
			return err
		},
	}
}

func auditKeygen() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen FILE",
		Short:   "Write a new private key for CI to FILE, and print its public key",
		Example: "  belay audit keygen ci.pem > audit.pub\n  gh secret set " + audit.KeyVariable + " < ci.pem && rm ci.pem",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			private := audit.NewKey()
			_, err1 := file.WriteString(private)
			public, err2 := audit.ParsePublicKey(private)
			if err := errors.Join(err1, err2, file.Close()); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), audit.FormatKey(public))
			return err
		},
	}
}
