// Package folders is a provider whose sandboxes are folders of this machine. It isolates nothing.
package folders

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	moorage "moorage.example/moorage/go"
)

// Provider keeps its sandboxes under Root, an absolute path.
type Provider struct {
	Root string
}

// marker is in the environment of every process of a sandbox, which is how Destroy finds them.
func marker(id string) string {
	return "FOLDERS_SANDBOX=" + id
}

func (p Provider) Create(_ context.Context, spec moorage.SandboxSpec) (moorage.SandboxLayout, error) {
	layout := moorage.SandboxLayout{
		Workspace: filepath.Join(p.Root, spec.ID, "workspace"),
		Home:      filepath.Join(p.Root, spec.ID, "home"),
		State:     filepath.Join(p.Root, spec.ID, "state"),
		Network:   moorage.NetworkHost,
	}
	if len(spec.Mounts) > 0 || len(spec.Options) > 0 || spec.Network == moorage.NetworkNone {
		return layout, fmt.Errorf("%w: mounts, options or a network of its own", moorage.ErrUnsupported)
	}
	return layout, errors.Join(
		os.MkdirAll(layout.Workspace, 0o700),
		os.MkdirAll(layout.Home, 0o700),
		os.MkdirAll(layout.State, 0o700),
	)
}

func (p Provider) Run(ctx context.Context, command moorage.Command) (moorage.CommandResult, error) {
	folder := filepath.Join(p.Root, command.Sandbox.ID)
	if _, err := os.Stat(folder); err != nil {
		return moorage.CommandResult{}, fmt.Errorf("%w: %v", moorage.ErrNotFound, err)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command.Argv[0], command.Argv[1:]...)
	cmd.Dir = folder
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), marker(command.Sandbox.ID)}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(command.Input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return moorage.CommandResult{}, err
	}
	code := cmd.ProcessState.ExitCode()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		code = 128 + int(status.Signal())
	}
	return moorage.CommandResult{ExitCode: int64(code), Stdout: stdout.Bytes(), Stderr: stderr.Bytes()}, nil
}

func (p Provider) Destroy(ctx context.Context, sandbox moorage.SandboxRef) error {
	for killMarked(marker(sandbox.ID)) {
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(p.Root, sandbox.ID))
}

// killMarked reports whether it found any process, which may have started another meanwhile.
func killMarked(marker string) (found bool) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		environment, _ := os.ReadFile(path) // other users' processes cannot be read
		if bytes.Contains(environment, []byte(marker+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			found = syscall.Kill(pid, syscall.SIGKILL) == nil || found
		}
	}
	return found
}
