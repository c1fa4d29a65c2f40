package main

import "github.com/spf13/cobra"

func providerCommands(*flags) []*cobra.Command { return nil }

func listModels(*cobra.Command, *flags) error { return nil }
