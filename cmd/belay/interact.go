package main

import "github.com/spf13/cobra"

func interact(*cobra.Command, *flags, string) error { return nil }
