// Command kubelet serves the kubelet's PodResources API on a unix socket:
//
//	kubelet SOCKET FILE
//
// List answers with FILE, a ListPodResourcesResponse in protobuf's JSON form,
// which is read again for each call.
package main

import (
	"context"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

type lister struct {
	podresources.UnimplementedPodResourcesListerServer
	file string
}

func (l lister) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	text, err := os.ReadFile(l.file)
	if err != nil {
		return nil, err
	}
	reply := &podresources.ListPodResourcesResponse{}
	if err := protojson.Unmarshal(text, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: kubelet SOCKET FILE")
	}
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, lister{file: os.Args[2]})
	log.Fatal(server.Serve(listener))
}
