package main

import "github.com/spf13/cobra"

func policyCommands(*flags) []*cobra.Command { return nil }
