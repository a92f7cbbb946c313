# The saxpy example without CMake. Run it as: KBUILD_PATH=out ./saxpy
SOURCES ?= ../saxpy

all: saxpy kernels.stamp

# The + lets kbuild share Make's jobs. The depfile adds the headers that the kernels include.
kernels.stamp: $(SOURCES)/blas.cu
	+kbuild build $(SOURCES)/blas.cu -o out -p demo --arch 80,90 --prune --stamp $@ --depfile $@.d
-include kernels.stamp.d

saxpy: $(SOURCES)/main.cpp
	$(CXX) -std=c++20 -O2 $< -o $@ $$(pkg-config --cflags --libs kbuild)
