//go:build linux && cgo

package moorage

import "context"

// ToolFunc makes a [Tool] of a function that returns text.
type ToolFunc func(ctx context.Context, request ToolRequest) (string, error)

// Call calls f.
func (f ToolFunc) Call(ctx context.Context, request ToolRequest) (ToolResult, error) {
	text, err := f(ctx, request)
	return ToolResult{Text: text}, err
}
