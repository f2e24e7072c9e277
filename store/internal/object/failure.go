package object

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"net/http"

	"github.com/weirlake/weir/store"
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
	return target == store.ErrUnavailable && f.mayPass()
}

// mayPass reports whether the same request may succeed later.
func (f *Failure) mayPass() bool {
	switch f.Status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	case 0:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](f.Cause)
		return !untrusted && !errors.Is(f.Cause, http.ErrSchemeMismatch)
	}
	cutOff := f.Status < http.StatusMultipleChoices // a success whose body did not arrive
	return cutOff || f.Status >= http.StatusInternalServerError
}

// HasStatus reports whether err is a Failure with this status.
func HasStatus(err error, status int) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && f.Status == status
}
