// bcryptprimitives.dll for Wine 8, which lacks it. Go's runtime loads it at every start.
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }

// Go deletes and renames in a newer way, and falls back on the older one if Windows answers
// "invalid information class". Wine answers "not implemented", so that every os.RemoveAll fails.
static LONG(NTAPI *set_information)(HANDLE, PVOID, PVOID, ULONG, ULONG);

static LONG NTAPI answer_as_windows(HANDLE file, PVOID status, PVOID data, ULONG size, ULONG class) {
  LONG result = set_information(file, status, data, size, class);
  return result == (LONG)0xC0000002 ? (LONG)0xC0000003 : result;
}

// An export is an offset from ntdll, so this library must lie a little above it.
BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, PVOID reserved) {
  if (reason != DLL_PROCESS_ATTACH) return TRUE;
  BYTE *ntdll = (BYTE *)GetModuleHandleA("ntdll.dll");
  IMAGE_NT_HEADERS *headers = (void *)(ntdll + ((IMAGE_DOS_HEADER *)ntdll)->e_lfanew);
  IMAGE_EXPORT_DIRECTORY *exports = (void *)(ntdll + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT].VirtualAddress);
  DWORD *offsets = (void *)(ntdll + exports->AddressOfFunctions), was;
  set_information = (void *)GetProcAddress((HMODULE)ntdll, "NtSetInformationFile");
  for (DWORD i = 0; i < exports->NumberOfFunctions; i++) {
    if (ntdll + offsets[i] == (BYTE *)set_information && VirtualProtect(&offsets[i], sizeof(DWORD), PAGE_READWRITE, &was)) {
      offsets[i] = (BYTE *)answer_as_windows - ntdll;
    }
  }
  return TRUE;
}
