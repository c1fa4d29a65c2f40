package main

import "github.com/spf13/cobra"

func extensionCommands(*flags) []*cobra.Command { return nil }
