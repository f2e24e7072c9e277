package main

import (
	"context"
	"time"

	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// withholdMetrics keeps a worker's metrics from Prism. Each process numbers its
// metrics from 1, and Prism, which has one table of them for a job, fails the job
// when two processes use a number for different types.
func withholdMetrics() {
	grpcx.Dial = func(_ context.Context, endpoint string, _ time.Duration) (*grpc.ClientConn, error) {
		return grpc.NewClient("passthrough:///"+endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)), grpc.WithStreamInterceptor(intercept))
	}
}

func intercept(ctx context.Context, d *grpc.StreamDesc, c *grpc.ClientConn, method string, open grpc.Streamer,
	opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, d, c, method, opts...)
	return withoutMetrics{stream}, err
}

type withoutMetrics struct{ grpc.ClientStream }

func (s withoutMetrics) SendMsg(message any) error {
	response, _ := message.(*fnpb.InstructionResponse)
	if r := response.GetProcessBundle(); r != nil {
		r.MonitoringData, r.MonitoringInfos = nil, nil
	}
	if r := response.GetProcessBundleProgress(); r != nil {
		r.MonitoringData, r.MonitoringInfos = nil, nil
	}
	return s.ClientStream.SendMsg(message)
}
