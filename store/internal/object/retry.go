package object

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/weirlake/weir/store"
)

// Attempts is how often a request is made before its failure is returned.
const Attempts = 8

const (
	firstBackoff   = 25 * time.Millisecond
	requestTimeout = 20 * time.Second
	// slowestRate, in bytes per second, extends the timeout of large requests.
	slowestRate = 128 << 10
)

// StatusNoBucket stands for the 404 of a missing bucket, which must not pass
// for a missing object.
const StatusNoBucket = http.StatusGone

// Failure is a failed request. It hides its cause from errors.Is, since a
// dropped connection can match io.EOF and a missing key file fs.ErrNotExist.
type Failure struct {
	Status int // 0 if no reply came
	Cause  error
}

func (f *Failure) Error() string { return f.Cause.Error() }

// Is gives statuses their meaning.
func (f *Failure) Is(target error) bool {
	switch f.Status {
	case http.StatusNotFound:
		return target == fs.ErrNotExist
	case http.StatusUnauthorized, http.StatusForbidden:
		return target == fs.ErrPermission
	case http.StatusPreconditionFailed:
		return target == store.ErrChanged
	case http.StatusNotImplemented:
		return target == errors.ErrUnsupported
	}
	return false
}

func statusOf(err error) (status int, ok bool) {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Status, true
	}
	return 0, false
}

func transient(err error) bool {
	switch status, ok := statusOf(err); status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented:
		return false
	default: // a status of success means that the body was cut off
		return ok && (status < 300 || status >= 500)
	}
}

// Timeout is how long one request that moves this many bytes may take.
func Timeout(bytes int) time.Duration {
	return requestTimeout + time.Duration(bytes/slowestRate)*time.Second
}

// Retry makes a request under a deadline, again while its failure may pass.
func Retry(ctx context.Context, bytes int, request func(context.Context) error) error {
	for attempt := 0; ; attempt++ {
		bounded, cancel := context.WithTimeout(ctx, Timeout(bytes))
		err := request(bounded)
		cancel()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if !transient(err) || attempt == Attempts-1 {
			return err
		}
		if err := pause(ctx, firstBackoff<<attempt); err != nil {
			return err
		}
	}
}

// pause sleeps for between half of d and d, so that rivals drift apart.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d/2 + rand.N(d/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
