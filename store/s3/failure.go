package s3

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/weirlake/weir/store/internal/object"
)

// failure gives the result of a request the status that says what to do next.
func (b *bucket) failure(err error) error {
	if signInFailed(err) {
		// Credentials that were never found are missing. Those that cannot be renewed meet an outage.
		if b.signedIn.Load() {
			return &object.Failure{Cause: err}
		}
		return &object.Failure{Status: http.StatusUnauthorized, Cause: err}
	}
	b.signedIn.Store(true)
	if err == nil {
		return nil
	}
	f := &object.Failure{Cause: err}
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok && reply.HTTPStatusCode() != 0 {
		f.Status = reply.HTTPStatusCode()
		region := reply.Response.Header.Get("X-Amz-Bucket-Region")
		misdirected := f.Status >= http.StatusMovedPermanently && f.Status <= http.StatusBadRequest
		if misdirected && region != "" && region != b.client.Options().Region {
			f.Cause = fmt.Errorf("the bucket is in region %s: put region=%s in the URL's options: %w", region, region,
				err)
		}
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code := strings.TrimPrefix(api.ErrorCode(), "KMS.")
		_, throttled := retry.DefaultThrottleErrorCodes[code]
		switch {
		case throttled: // some come with status 400
			f.Status = http.StatusTooManyRequests
		case code == "NoSuchBucket":
			f.Status = object.StatusNoBucket
		case code == "RequestTimeout" || code == "RequestTimeTooSkewed": // the client learns the skew from the reply
			f.Status = http.StatusRequestTimeout
		}
	}
	return f
}

// signInFailed reports whether the request failed in a call to another service,
// which the SDK makes to get credentials. A status from there says nothing of the object.
func signInFailed(err error) bool {
	request, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return false
	}
	_, nested := errors.AsType[*smithy.OperationError](request.Err)
	return nested
}
