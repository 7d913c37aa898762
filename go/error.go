//go:build linux && cgo

package moorage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
)

var errnos = map[string]syscall.Errno{
	"EACCES":       syscall.EACCES,
	"EBUSY":        syscall.EBUSY,
	"EDQUOT":       syscall.EDQUOT,
	"EEXIST":       syscall.EEXIST,
	"EFBIG":        syscall.EFBIG,
	"EINVAL":       syscall.EINVAL,
	"EIO":          syscall.EIO,
	"EISDIR":       syscall.EISDIR,
	"ELOOP":        syscall.ELOOP,
	"ENAMETOOLONG": syscall.ENAMETOOLONG,
	"ENOENT":       syscall.ENOENT,
	"ENOSPC":       syscall.ENOSPC,
	"ENOTDIR":      syscall.ENOTDIR,
	"ENOTEMPTY":    syscall.ENOTEMPTY,
	"ENXIO":        syscall.ENXIO,
	"EPERM":        syscall.EPERM,
	"EROFS":        syscall.EROFS,
	"ETXTBSY":      syscall.ETXTBSY,
	"EXDEV":        syscall.EXDEV,
}

// Error makes a code usable with [errors.Is], and as the error of a plug-in.
func (c ErrorCode) Error() string {
	return strings.ReplaceAll(string(c), "_", " ")
}

func (e *Error) Error() string {
	return "moorage: " + e.Message
}

// Unwrap returns the error's code.
func (e *Error) Unwrap() error {
	return e.Code
}

// Is matches [context.Canceled] and [context.DeadlineExceeded] with the codes that mean the same,
// and whatever the [syscall.Errno] that Errno names would match, such as [io/fs.ErrNotExist].
func (e *Error) Is(target error) bool {
	if number, named := errnos[e.Errno]; named && errors.Is(number, target) {
		return true
	}
	return e.Code == ErrCancelled && target == context.Canceled ||
		e.Code == ErrDeadline && target == context.DeadlineExceeded
}

func fail(code ErrorCode, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func clientClosed() error {
	return fail(ErrClosed, "the client is closed")
}

func parseError(data []byte) error {
	failure := new(Error)
	if err := json.Unmarshal(data, failure); err != nil {
		return err
	}
	return failure
}

// asError gives any error a code: the one that it wraps, or else the fallback.
func asError(err error, fallback ErrorCode) *Error {
	failure := Error{Code: fallback}
	if wrapped := (*Error)(nil); errors.As(err, &wrapped) {
		failure = *wrapped
	}
	errors.As(err, &failure.Code)
	failure.Message = strings.Replace(err.Error(), "moorage: ", "", 1)
	return &failure
}

// explain says in which field an error arose.
func explain(field string, err error) error {
	if err == nil {
		return nil
	}
	return asError(fmt.Errorf("%s: %w", field, err), ErrInvalid)
}

// contextError says why a context ended.
func contextError(ctx context.Context) error {
	cause := context.Cause(ctx)
	if broken, ok := cause.(streamError); ok {
		return broken.error
	}
	if ctx.Err() == context.DeadlineExceeded {
		return fail(ErrDeadline, "%v", cause)
	}
	return fail(ErrCancelled, "%v", cause)
}
