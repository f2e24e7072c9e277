package s3

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/object"
)

func version(etag *string) (string, error) {
	if v := strings.Trim(aws.ToString(etag), `"`); v != "" {
		return v, nil
	}
	return "", fmt.Errorf("the server sends no ETag: %w", errors.ErrUnsupported)
}

// checksum is sent as a header, which more servers accept than the SDK's trailer.
func (b *bucket) checksum(data []byte) *string {
	if !b.checksums {
		return nil
	}
	sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
	return aws.String(base64.StdEncoding.EncodeToString(sum))
}

func (b *bucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	out, err := b.client.GetObject(ctx, &awss3.GetObjectInput{Bucket: b.name, Key: &key}, b.once)
	if err != nil {
		return nil, "", b.failure(err)
	}
	data, err := io.ReadAll(out.Body)
	if err := b.failure(errors.Join(err, out.Body.Close())); err != nil {
		return nil, "", err
	}
	v, err := version(out.ETag)
	return data, v, err
}

func (b *bucket) Read(ctx context.Context, key string, r store.Range) (object.Body, error) {
	span := fmt.Sprintf("bytes=%d-%d", r.Offset, r.Offset+r.Length-1)
	out, err := b.client.GetObject(ctx, &awss3.GetObjectInput{Bucket: b.name, Key: &key, Range: &span}, b.once)
	if err != nil {
		return object.Body{}, b.failure(err)
	}
	length := aws.ToInt64(out.ContentLength)
	size := object.SizeIn(aws.ToString(out.ContentRange), length)
	return object.Body{ReadCloser: out.Body, Length: length, Size: size, Version: aws.ToString(out.ETag)}, nil
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, only object.Condition) (string, error) {
	in := &awss3.PutObjectInput{
		Bucket: b.name, Key: &key, Body: bytes.NewReader(data), ContentType: aws.String(object.ContentType),
		ChecksumCRC32: b.checksum(data), ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	}
	if only.Absent {
		in.IfNoneMatch = aws.String("*")
	} else if only.Version != "" {
		in.IfMatch = aws.String(`"` + only.Version + `"`)
	}
	out, err := b.client.PutObject(ctx, in, b.once, b.unhashed)
	if err != nil {
		return "", b.failure(err)
	}
	return version(out.ETag)
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &awss3.DeleteObjectInput{Bucket: b.name, Key: &key}, b.once)
	return b.failure(err)
}

func (b *bucket) List(ctx context.Context, prefix, delimiter, page string) ([]store.Entry, string, error) {
	// XML cannot carry every character of a key, hence the encoding.
	in := &awss3.ListObjectsV2Input{Bucket: b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
	if delimiter != "" {
		in.Delimiter = &delimiter
	}
	if page != "" {
		in.ContinuationToken = &page
	}
	out, err := b.client.ListObjectsV2(ctx, in, b.once)
	if err != nil {
		return nil, "", b.failure(err)
	}
	next := aws.ToString(out.NextContinuationToken)
	if aws.ToBool(out.IsTruncated) && next == "" {
		return nil, "", fmt.Errorf("the server cut a listing short, with no way to go on: %w", errors.ErrUnsupported)
	}
	entries, err := entriesOf(out)
	return entries, next, err
}

func entriesOf(out *awss3.ListObjectsV2Output) (entries []store.Entry, err error) {
	for _, o := range out.Contents {
		entries = append(entries, store.Entry{
			Name: aws.ToString(o.Key), Size: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified),
		})
	}
	for _, p := range out.CommonPrefixes {
		entries = append(entries, store.Entry{Name: aws.ToString(p.Prefix), Dir: true})
	}
	if out.EncodingType == types.EncodingTypeUrl {
		for i := range entries {
			entries[i].Name, err = url.QueryUnescape(entries[i].Name)
			if err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}
