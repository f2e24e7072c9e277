package azure

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"github.com/weirlake/weir/store/internal/object"
)

// final is how the SDK marks an error that it would not retry itself.
type final interface {
	error
	NonRetriable()
}

// failure gives the result of a request the status that says what to do next.
func failure(err error) error {
	if err == nil {
		return nil
	}
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		// The SDK's own text is a page long.
		cause := fmt.Errorf("status %d %s", reply.StatusCode, reply.ErrorCode)
		return &object.Failure{Status: statusOf(reply), Cause: cause}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		// Its text quotes the URL, which may hold a SAS token.
		return &object.Failure{Cause: request.Err}
	}
	if signInRefused(err) {
		return &object.Failure{Status: http.StatusUnauthorized, Cause: err}
	}
	return &object.Failure{Cause: err}
}

func statusOf(reply *azcore.ResponseError) int {
	switch code := bloberror.Code(reply.ErrorCode); {
	case code == bloberror.ContainerNotFound:
		return object.StatusNoBucket
	case code == bloberror.BlobAlreadyExists: // a lost create, for which other services send 412
		return http.StatusPreconditionFailed
	case code != "" && reply.StatusCode == http.StatusConflict: // such as an archived blob, which waiting does not mend
		return http.StatusBadRequest
	case code == bloberror.LeaseIDMissing: // has status 412, but no rival has won
		return http.StatusForbidden
	}
	return reply.StatusCode
}

// signInRefused tells missing and rejected credentials from an outage of the token server.
func signInRefused(err error) bool {
	if attempt, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		reply := attempt.RawResponse
		return reply != nil && reply.StatusCode < http.StatusInternalServerError &&
			reply.StatusCode != http.StatusTooManyRequests
	}
	_, noCredentials := errors.AsType[final](err)
	return noCredentials
}
