export CGO_ENABLED = 0
GO_BUILD = go build -trimpath -ldflags '-s -w'

.PHONY: build
build:
	$(GO_BUILD) -o bin/ignitegen ./cmd/ignitegen
	GOOS=linux GOARCH=amd64 $(GO_BUILD) -o bin/nodeagent-linux-amd64 ./cmd/nodeagent
	GOOS=linux GOARCH=arm64 $(GO_BUILD) -o bin/nodeagent-linux-arm64 ./cmd/nodeagent
	cp bin/nodeagent-linux-$$(go env GOHOSTARCH) bin/nodeagent
