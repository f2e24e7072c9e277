package azure

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/weirlake/weir/store/internal/object"
)

// tokenKey names the metadata by which a writer knows its own blob.
const tokenKey = "weir_upload"

// blocks is a blob that is sent as uncommitted blocks, which no reader sees.
type blocks struct {
	ctx   context.Context
	blob  *blockblob.Client
	token string
	count atomic.Int64
}

func (b *bucket) Ordered() bool { return false }

func (b *bucket) Begin(ctx context.Context, key string) (object.Parts, error) {
	return b.begin(ctx, key), nil
}

func (b *bucket) begin(ctx context.Context, key string) *blocks {
	return &blocks{ctx: ctx, blob: b.client.NewBlockBlobClient(key), token: rand.Text()[:20]}
}

// id holds the token, so that two uploads of one name cannot mix their blocks.
// All ids of a blob must have the same length.
func (u *blocks) id(n int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%07d", u.token, n))
}

func (u *blocks) Put(n int, data []byte) error {
	u.count.Add(1)
	return object.Retry(u.ctx, len(data), func(ctx context.Context) error {
		_, err := u.blob.StageBlock(once(ctx), u.id(n), bodyOf(data), nil)
		return failure(err)
	})
}

func (u *blocks) Complete() error { return u.commit(object.Condition{}) }

func (u *blocks) commit(only object.Condition) error {
	ids := make([]string, u.count.Load())
	for n := range ids {
		ids[n] = u.id(n)
	}
	options := &blockblob.CommitBlockListOptions{
		HTTPHeaders: headers(), Metadata: map[string]*string{tokenKey: &u.token}, AccessConditions: conditions(only),
	}
	return object.Retry(u.ctx, 0, func(ctx context.Context) error {
		_, err := u.blob.CommitBlockList(once(ctx), ids, options)
		return failure(err)
	})
}

// Abort has nothing to send: the service drops uncommitted blocks after a week.
func (u *blocks) Abort() {}
