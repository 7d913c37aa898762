//go:build linux && cgo

package moorage_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	moorage "moorage.example/moorage/go"
)

func TestReadersAndWritersCarryExactBytes(t *testing.T) {
	sandbox := newSandbox(t)
	data := make([]byte, 3<<20)
	rand.New(rand.NewSource(1)).Read(data)
	path := filepath.Join(t.TempDir(), "input")
	expectEqual(t, os.WriteFile(path, data, 0o600), nil)
	file := must(os.Open(path))
	defer file.Close()

	for _, input := range []io.Reader{bytes.NewReader(data), file} {
		var stdout, stderr bytes.Buffer
		must(sandbox.Exec(ctx, sh("cat; echo end >&2"), &moorage.ExecOptions{
			Stdin: input, Stdout: &stdout, Stderr: &stderr,
		}))
		expectEqual(t, bytes.Equal(stdout.Bytes(), data), true)
		expectEqual(t, stderr.String(), "end\n")
	}
}

func TestAnUnreadInputHoldsNothingUp(t *testing.T) {
	sandbox := newSandbox(t)
	silent, writer := io.Pipe()
	defer writer.Close()
	for _, input := range []io.Reader{silent, rand.New(rand.NewSource(1))} {
		result := must(sandbox.Exec(ctx, sh("exit 3"), &moorage.ExecOptions{Stdin: input}))
		expectEqual(t, result.ExitCode, 3)
	}
}

func TestAFailedReaderIsNotTheEndOfInput(t *testing.T) {
	sandbox, broken := newSandbox(t), errors.New("broken")
	input := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))
	_, err := sandbox.Exec(ctx, sh("cat; touch done"), &moorage.ExecOptions{Stdin: input})
	expectError(t, err, "reading the input", broken)
	expectEqual(t, must(sandbox.Exec(ctx, sh("test -e done"), nil)).ExitCode, 1)
}

func TestAFailedWriterEndsTheCommand(t *testing.T) {
	sandbox := newSandbox(t)
	reader, writer := io.Pipe()
	reader.Close()
	for _, command := range []string{"yes", "echo"} {
		_, err := sandbox.Exec(ctx, []string{command}, &moorage.ExecOptions{Stdout: writer})
		expectError(t, err, "writing stdout", io.ErrClosedPipe)
	}
}
