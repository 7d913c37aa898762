//go:build linux && !cgo

package moorage

// The compiler quotes this line, which says more than a list of undefined names would.
const _ int = "Moorage needs cgo: install a C compiler, and build with CGO_ENABLED=1"
