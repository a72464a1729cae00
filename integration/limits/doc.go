// Package limits shows what a daemon does with input that is past its limits, or ten times the usual size.
package limits
