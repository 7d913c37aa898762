//go:build !linux

package moorage

// The compiler quotes this line, which says more than a list of undefined names would.
const _ int = "Moorage runs on Linux only: build and run it there, or in a Linux container or VM"
