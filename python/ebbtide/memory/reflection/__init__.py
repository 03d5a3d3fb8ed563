"""What a language model adds to a bank. No read or write of `Memory` ever waits for one."""

from ebbtide.memory.reflection._reflector import Refinement, Reflection, Reflector

__all__ = ["Refinement", "Reflection", "Reflector"]
