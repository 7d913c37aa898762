// Package sources ties the C core to the Go module. The package to import is
// moorage.example/moorage/go.
//
// The go command looks at C files only in a package's own folder. Embedding the others makes it
// vendor them, and rebuild when one changes. Nothing uses the variable, so the linker drops it.
package sources

import "embed"

//go:embed core include
var _ embed.FS
