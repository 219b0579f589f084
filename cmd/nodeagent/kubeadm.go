package main

import "github.com/urfave/cli/v2"

func kubeadmFlags() []cli.Flag { return nil }

// joinKubeadm reports false if the command line is not kubeadm's.
func joinKubeadm(*cli.Context) (bool, error) { return false, nil }
