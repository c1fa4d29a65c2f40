// Package seccomp builds system call filters, and answers the calls that they hand over.
package seccomp
