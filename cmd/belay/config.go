package main

import "github.com/spf13/cobra"

func configCommands(*flags) []*cobra.Command { return nil }
