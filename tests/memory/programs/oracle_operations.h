// The instrumented part of oracle.cpp: one operation each.
#pragma once

#include <cstddef>

void access(char* bytes, std::size_t size, bool writes);
void load(const int* word, int order);
void store(int* word, int value, int order);
void add(int* word, int order);
bool swap_if(int* word, int expected, int desired, int order, int failure_order);
void fence(int order);
