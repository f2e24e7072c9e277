package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/weirlake/weir/store/internal/object"
)

// tokenKey names the metadata by which a writer knows its own object.
const tokenKey = "weir-upload"

type multipart struct {
	ctx     context.Context
	bucket  *bucket
	key, id *string
	token   string

	mu    sync.Mutex
	parts []types.CompletedPart
}

func (b *bucket) Ordered() bool { return false }

func (b *bucket) Begin(ctx context.Context, key string) (object.Parts, error) {
	m, err := b.begin(ctx, key)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (b *bucket) begin(ctx context.Context, key string) (*multipart, error) {
	m := &multipart{ctx: ctx, bucket: b, key: &key, token: rand.Text()}
	in := &awss3.CreateMultipartUploadInput{
		Bucket: b.name, Key: m.key, ContentType: aws.String(object.ContentType),
		Metadata:             map[string]string{tokenKey: m.token},
		ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	}
	if b.checksums {
		in.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	err := object.Retry(ctx, 0, func(ctx context.Context) error {
		out, err := b.client.CreateMultipartUpload(ctx, in, b.once)
		if err == nil {
			m.id = out.UploadId
		}
		return b.failure(err)
	})
	return m, err
}

func (m *multipart) Put(n int, data []byte) error {
	b := m.bucket
	part := types.CompletedPart{PartNumber: aws.Int32(int32(n + 1)), ChecksumCRC32: b.checksum(data)}
	return object.Retry(m.ctx, len(data), func(ctx context.Context) error {
		out, err := b.client.UploadPart(ctx, &awss3.UploadPartInput{
			Bucket: b.name, Key: m.key, UploadId: m.id, PartNumber: part.PartNumber,
			Body: bytes.NewReader(data), ChecksumCRC32: part.ChecksumCRC32,
		}, b.once, b.unhashed)
		if err != nil {
			return b.failure(err)
		}
		part.ETag = out.ETag
		m.mu.Lock()
		defer m.mu.Unlock()
		m.parts = append(m.parts, part)
		return nil
	})
}

func (m *multipart) Complete() error {
	b := m.bucket
	slices.SortFunc(m.parts, func(x, y types.CompletedPart) int { return cmp.Compare(*x.PartNumber, *y.PartNumber) })
	in := &awss3.CompleteMultipartUploadInput{
		Bucket: b.name, Key: m.key, UploadId: m.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: m.parts},
	}
	err := object.Retry(m.ctx, object.PartBytes, func(ctx context.Context) error {
		_, err := b.client.CompleteMultipartUpload(ctx, in, b.once)
		return b.failure(err)
	})
	if errors.Is(err, fs.ErrNotExist) { // perhaps completed by an attempt whose reply was lost
		return m.confirm()
	}
	return err
}

func (m *multipart) confirm() error {
	b := m.bucket
	var token string
	err := object.Retry(m.ctx, 0, func(ctx context.Context) error {
		out, err := b.client.HeadObject(ctx, &awss3.HeadObjectInput{Bucket: b.name, Key: m.key}, b.once)
		if err == nil {
			token = out.Metadata[tokenKey]
		}
		return b.failure(err)
	})
	switch {
	case token == m.token:
		return nil
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the server dropped multipart upload %s before it was complete", aws.ToString(m.id))
	}
	return err
}

func (m *multipart) Abort() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.ctx), object.Timeout(0))
	defer cancel()
	// Parts that stay are invisible to readers; a lifecycle rule removes them.
	_ = object.Retry(ctx, 0, func(ctx context.Context) error { return m.bucket.abort(ctx, m.key, m.id) })
}

func (b *bucket) abort(ctx context.Context, key, id *string) error {
	in := &awss3.AbortMultipartUploadInput{Bucket: b.name, Key: key, UploadId: id}
	_, err := b.client.AbortMultipartUpload(ctx, in, b.once)
	return b.failure(err)
}
